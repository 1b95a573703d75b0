apiVersion: v2
name: shop
version: 1.0.0
description: Objects that are ready as soon as they exist, so that --wait has nothing to wait for.
