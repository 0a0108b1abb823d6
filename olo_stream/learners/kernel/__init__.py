"""Non-linear learners whose memory is fixed by a budget."""
