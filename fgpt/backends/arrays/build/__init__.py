"""Turns a plan into array IR. It decides no form."""
