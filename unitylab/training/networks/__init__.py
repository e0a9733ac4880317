"""The neural networks that learners and reward signals are built from."""
