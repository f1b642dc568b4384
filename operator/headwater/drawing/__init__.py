"""Draws the graph as SVG and HTML, and exports it as JSON, DOT and GML."""
