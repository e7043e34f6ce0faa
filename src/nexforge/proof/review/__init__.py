"""The review page: one file of HTML with the verdict, what to look at first, and the diff with each line's verdict."""
