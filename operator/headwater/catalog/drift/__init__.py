"""Where DataAssets and LineageLinks name a table or a column that is gone or misspelt."""
