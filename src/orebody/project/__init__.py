"""The project file and Project, and what joins the cube to mining: reports and the demo."""
