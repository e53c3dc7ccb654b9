apiVersion: v2
name: web
description: A web application that renders empty fields, as public charts do
version: 1.0.0
