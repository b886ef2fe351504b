"""Movement, collision and combat: the phases that decide a step. They read state t and change nothing in it."""
