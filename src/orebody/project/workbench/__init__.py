"""What the workbench does to a project, apart from HTTP: edit it, and run things in it."""
