"""The scenarios that prove the guard's controls. They need no tool and no network."""
