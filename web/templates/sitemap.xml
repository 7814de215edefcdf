<?xml version="1.0" encoding="utf-8"?>
{% if parts > 1 %}
<sitemapindex xmlns="http://www.sitemaps.org/schemas/sitemap/0.9">
  {% for part in 1..=parts %}<sitemap><loc>{{ base }}/sitemap.xml?part={{ part }}</loc></sitemap>
  {% endfor %}
</sitemapindex>
{% else %}
<urlset xmlns="http://www.sitemaps.org/schemas/sitemap/0.9">
  <url><loc>{{ base }}/</loc></url>
  {% for name in names %}<url><loc>{{ base }}/servers/{{ name }}</loc></url>
  {% endfor %}
</urlset>
{% endif %}
