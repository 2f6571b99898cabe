# One image for the API and the workers. From the repository's root: docker build -f deploy/Dockerfile .
FROM python:3.13-slim AS build
RUN python -m venv /opt/nearkin
COPY . /source
RUN /opt/nearkin/bin/pip install --no-cache-dir -c /source/constraints.txt /source

FROM python:3.13-slim
RUN useradd --uid 10001 --create-home nearkin
COPY --from=build /opt/nearkin /opt/nearkin
ENV PATH=/opt/nearkin/bin:$PATH \
    NEARKIN_CACHE_DIR=/home/nearkin/cache \
    PYTHONUNBUFFERED=1
USER 10001
WORKDIR /home/nearkin
# A volume that is mounted here takes this folder's owner.
RUN mkdir blobs
# Compiled here, the kernels do not hold up each container's start on this type of CPU.
RUN nearkin compile
EXPOSE 8000
CMD ["nearkin", "api", "--host", "0.0.0.0", "--port", "8000"]
