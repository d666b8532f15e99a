"""Who may use a shared workbench, and what each may see."""
