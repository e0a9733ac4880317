"""Widgets and figures. They draw plain data and know no algorithm."""
