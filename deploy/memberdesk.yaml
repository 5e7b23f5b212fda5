# The deployment of docker-compose.demo.yml.
base_url: http://memberdesk:8811
