"""The proof: what makes a passing check mean something. It knows no goal, no model and no journal.

`terms.py` is what it is told, and `final_verdict.py` is the order of its steps. `branch.py` is `nf prove`.
"""
