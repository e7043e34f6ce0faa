"""Events, results and figures as a person reads them. Every face takes its words from here."""
