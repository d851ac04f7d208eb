"""The rules that compare a data set with past periods."""
