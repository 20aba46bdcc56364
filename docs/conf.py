"""Sphinx settings."""

from elliptope import __version__

project = "elliptope"
release = __version__
copyright = "2027, the elliptope developers"
extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.napoleon"]
exclude_patterns = ["_build"]
html_theme = "furo"
myst_heading_anchors = 3
autodoc_typehints = "none"
autodoc_member_order = "bysource"
autodoc_inherit_docstrings = False
default_role = "code"
napoleon_use_ivar = True
