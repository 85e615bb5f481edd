"""One module for each agent framework. Importing one needs the extra of its name."""
