"""Jobs as Markdown files: YAML front matter with the tools' arguments, then the prompt."""
