"""Loading base models, and the networks that Lalia makes of them."""
