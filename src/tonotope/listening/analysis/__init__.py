"""From stored answers to tables, figures and the report."""
