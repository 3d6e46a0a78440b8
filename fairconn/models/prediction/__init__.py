"""Predicting targets from edges, and testing the predictions.

To follow one prediction through the package, read the modules in this order:

1. `splits` divides the people, and `permutation` shuffles their targets.
2. `features` holds the edges. `fold` fits the confounds on a split's training people, and `view`
   shows the edges without them.
3. `fitting` fits one fold. It applies the `transforms`, such as edge `selection`, and tunes one of
   the `solvers`: by the closed forms of `ridge`, `kernel` and `tuning`, or else by `refitting`.
4. `metrics` and `null` score the fold. `whole_brain` and `regionwise` loop over the splits.
5. `fitted` fits on everybody, `applied` scores such a model on new people, and `estimator` offers
   it to scikit-learn. `interpretation` and `comparison` summarise the results.
"""
