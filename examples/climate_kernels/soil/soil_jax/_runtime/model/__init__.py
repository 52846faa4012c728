"""The `Model`, its records and its methods: what lies between users and the translated procedures."""
