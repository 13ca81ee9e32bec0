"""Turns a user's function into operations on whole columns, without changing what it means.

source        finds a function's syntax tree
purity        proves that it only computes, and replaces the names that it reads by their values
programs      runs that tree on symbols (`statements`, `expressions`), once for each of `paths`
operations    says what each operator, built-in and method does to symbols; `folds`, to values
ir            is the typed program that results
tallies       finds its loops that may run once for each distinct word
execute       runs a program on a batch, and tells which records it leaves to Python
cutting       splits texts for it, through the kernel if that is there
"""
