"""The workbench and its REST API."""
