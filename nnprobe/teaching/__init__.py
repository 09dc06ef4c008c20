"""The playground: a page that trains in the browser, and the way back into Python."""
