"""Layouts without a script: from a bank file or a board. Also the start-up tables, which serve every link."""
