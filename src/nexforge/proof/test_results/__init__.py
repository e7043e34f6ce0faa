"""Each test's result, as its runner reports it. `reporters/` has the code that runs inside the runners."""
