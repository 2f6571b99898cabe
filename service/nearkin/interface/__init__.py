"""What the client and the library share: the verbs, the forms that documents may have, and how results read."""
