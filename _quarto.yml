project:
  type: website

# With the default theme and MathML, a page makes no request to another site.
format:
  html:
    theme: default
    toc: true
    html-math-method: mathml
    # nbdev's "source" links need a public repository address, and there is none.
    header-includes: '<style>a[href*="blob/main"]{display:none}</style>'

website:
  navbar:
    search: true
  sidebar:
    style: floating
    collapse-level: 1

metadata-files: [nbdev.yml, sidebar.yml]
