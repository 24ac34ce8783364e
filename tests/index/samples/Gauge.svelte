<script module>
  export const FULL = 100
</script>

<script>
  import Dial from './Dial.svelte'

  let level = $state(0)

  // Back to empty.
  export function resetGauge() {
    level = 0
  }
</script>

<Dial {level} />
