"""Reading Compose, Kubernetes, AsyncAPI and OpenAPI files. No model is needed."""
