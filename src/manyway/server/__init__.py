"""A model over HTTP, with a web page. Requests in, results out."""
