apiVersion: v2
name: database
description: A replicated database with volumes, a budget and a network policy
version: 1.0.0
