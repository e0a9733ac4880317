"""The built-in scenes and their pictures. All but Maze are twins of Unity's examples."""
