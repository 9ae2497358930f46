site_name: unicone
site_description: Factor nonnegative data, make the factors exactly sparse, and prove whether the answer is the only one.
theme:
  name: readthedocs
  highlightjs: false
use_directory_urls: false
exclude_docs: "*.py"
validation:
  omitted_files: warn
  anchors: warn
markdown_extensions: [tables, fenced_code]
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [src]
          options:
            extensions: [docs/docstrings.py]
            docstring_style: numpy
            docstring_options: {warnings: false}
            docstring_section_style: list
            heading_level: 3
            show_root_heading: true
            show_root_full_path: false
            show_source: false
nav:
  - index.md
  - Tutorials:
      - tutorials/unmix-an-image.md
      - tutorials/fit-a-library.md
      - tutorials/counts.md
      - tutorials/curve-resolution.md
      - tutorials/certify-a-factorization.md
  - Using it:
      - verdicts.md
      - command-line.md
      - large-scenes.md
      - scikit-learn.md
      - api.md
      - glossary.md
  - File formats:
      - formats/inputs.md
      - formats/tables.md
      - formats/results.md
      - formats/certificate.md
  - Methods:
      - methods/noise.md
      - methods/nnls.md
      - methods/sparse.md
      - methods/branch-and-bound.md
      - methods/blind.md
      - methods/trust.md
      - methods/minimum-volume.md
      - methods/weighted.md
      - methods/library.md
      - methods/ssc.md
      - methods/certificates.md
      - methods/ssc-variants.md
      - methods/theorems.md
      - methods/bands.md
  - Measurements:
      - performance.md
      - ssc-tables.md
  - architecture.md
