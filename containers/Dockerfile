# docker build -f containers/Dockerfile -t fairconn .
FROM python:3.15-slim
COPY . /src
RUN sh /src/containers/install.sh /src /opt/fairconn \
    --atlases Schaefer400x17+Sub19 Schaefer100x17 Schaefer200x17 Schaefer300x17 \
    && rm -rf /src
ENV PATH=/opt/fairconn/bin:$PATH FAIRCONN_CACHE=/opt/fairconn/atlases PYTHONNOUSERSITE=1
ENTRYPOINT ["fairconn"]
