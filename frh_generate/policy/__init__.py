"""The one description of what a reply may say. A file, the command's flags and a request all become one."""
