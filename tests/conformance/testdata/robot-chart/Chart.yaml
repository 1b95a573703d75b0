apiVersion: v2
name: robot
version: 1.0.0
description: A service account with a role of its own, as most charts have.
