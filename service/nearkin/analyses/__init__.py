"""One file for each job type: documents and parameters in, tables out."""
