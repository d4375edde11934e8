project:
  output-dir: _docs

website:
  title: "pyre_nb"
  site-url: "/"
  description: "A tensor compiler written as notebooks"
  repo-branch: main
  repo-url: ""

format-links:
  - html
  - format: commonmark
    text: Markdown
