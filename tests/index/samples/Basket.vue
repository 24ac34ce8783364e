<template>
  <!-- <script>function decoy() {}</script> -->
  <button @click="emptyBasket">Empty</button>
</template>

<script setup lang="ts" generic="T extends Array<string>">
import { computed, ref } from 'vue'
import LineRow from './LineRow.vue'

interface Line { sku: string }

const lines = ref<Line[]>([])
const total = computed(() => lines.value.length)

/** Drop every line. */
function emptyBasket(): void {
  lines.value = []
}
</script>

<style scoped>
button { color: red }
</style>
