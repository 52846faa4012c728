"""Rewrites that make XLA's CPU code faster and change no result. Nothing else imports them."""
