"""What runs the gates: profiles, the recorder, the choice of GPU gates, and pinned cases."""
