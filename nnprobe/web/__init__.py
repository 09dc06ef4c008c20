"""The scripts and styles of the HTML pages, and the code that makes one file of each page."""
