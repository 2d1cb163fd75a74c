"""What several commands share: the Typer app, common options and filters, and printing."""
