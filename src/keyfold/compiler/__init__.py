"""Turns a user's function into operations on whole columns, without changing what it means.

From a function to a syntax tree that only computes:

    source      finds the tree
    purity      proves that it has no effects, with `resolving` (outer names become their values),
                `rewriting` (each change of a variable takes one form) and `ownership` (no other
                name sees a change)

From that tree to a program, in the form that `ir` defines:

    programs    runs it on `symbols`, through `statements`, `expressions` and `loops`, once for
                each of its `paths`. Those meet again in `machines`
    operations  says what each operator, built-in and method does to symbols. Some are written in
                plain Python, in `library`
    tallies     finds the loops that may run once for each distinct word

From a program and a batch to pairs:

    execute     runs it on `rows`, and tells which records it leaves to Python. `cutting` splits
                texts for it, `loading` reads JSON, and `per_list` works on `lists`
    emitted     puts what it yields in Python's order
    totals      adds to attributes of `self`
    layout      says how columns hold tuples, lists, dicts and values of several types

A *turn* is one pass through a loop's body. A *total* is an attribute of `self` that a function only
adds to. A *channel* takes what a loop adds to one variable, which is then `Gathering`, or `Folding`
in a loop over a key's values. A *machine* moves rows between blocks of the program.
"""
