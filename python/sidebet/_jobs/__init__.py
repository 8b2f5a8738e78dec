"""A folder for each job, with its options, rule, tables and wording, and the classes that those build on."""
