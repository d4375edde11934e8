project:
  type: website

# With the default theme and MathML, a page makes no request to another site.
format:
  html:
    from: markdown+lists_without_preceding_blankline-citations-smart
    theme: default
    css: styles.css
    toc: true
    html-math-method: mathml
    highlight-style: github
    grid: { sidebar-width: 270px, body-width: 960px, margin-width: 190px }

website:
  bread-crumbs: false
  navbar:
    search: true
    left:
      - { text: Tutorials, href: /tutorials/00_overview.html }
      - { text: The book, href: /reference/05_architecture.html }
      - { text: Widgets, href: /viz/00_overview.html }
      - { text: Reference, href: /reference/10_python.html }
      - { text: Speed, href: /reference/55_speed.html }
      - { text: Limits, href: /reference/50_limits.html }
  sidebar:
    style: docked
    collapse-level: 1

metadata-files: [nbdev.yml, sidebar.yml]
