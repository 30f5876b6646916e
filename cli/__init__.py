"""The command line: words in, words out. The only code that prints or exits."""
