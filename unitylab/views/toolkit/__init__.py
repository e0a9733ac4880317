"""What every view is built from: HTML, drawings, the one widget, and the base class."""
