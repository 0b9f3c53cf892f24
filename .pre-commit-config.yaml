# The lint and type checks of .ci/run. They come from the active environment, so pyproject.toml alone has their versions.
repos:
  - repo: local
    hooks:
      - id: ruff-check
        name: ruff check
        entry: ruff check --fix
        language: system
        types_or: [python, pyi]
      - id: ruff-format
        name: ruff format
        entry: ruff format
        language: system
        types_or: [python, pyi, markdown]
      - id: cython-lint
        name: cython-lint
        entry: cython-lint
        language: system
        files: \.(pyx|pxd)$
      - id: lint-imports
        name: import order of the packages
        entry: lint-imports --no-logo
        language: system
        files: ^dspsim/.*\.py$
        pass_filenames: false
      - id: mypy
        name: mypy
        entry: mypy
        language: system
        files: ^dspsim/.*\.pyi?$
        pass_filenames: false
