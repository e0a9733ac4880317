"""`UnityLab.cs`, and what Python makes of its notes."""
