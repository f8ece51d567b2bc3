"""What the report, the survey's page and the explorer share: templates, scripts, styles and the data's encoding."""
