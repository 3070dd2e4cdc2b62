"""Reading a sentence for an avoided subject, by what its words mean there."""
