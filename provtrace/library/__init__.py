"""The library: one method for each question and change, on a store or through a server.

A method does what needs the user's disk. It then has a backend run one served function where the store is.
"""
